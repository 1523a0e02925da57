"""What the Python tests share. Run one file from tests/ with `python3 -m unittest process/test_NAME.py`."""
