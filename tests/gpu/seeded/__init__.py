"""Generates CUDA programs with one planted fault or none, and judges what culprit says of them. See program.py."""
