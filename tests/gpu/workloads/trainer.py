"""Hugging Face's Trainer on a small language model, with evaluation and a pinned DataLoader."""

import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

torch.manual_seed(0)
config = GPT2Config(vocab_size=2000, n_positions=128, n_embd=128, n_layer=2, n_head=4)
config._attn_implementation = "eager"
model = GPT2LMHeadModel(config)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(0, 2000, (640, 128))]
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=8,
        eval_strategy="steps",
        eval_steps=20,
        logging_steps=10,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:256])
    trainer.remove_callback(type(trainer.callback_handler.callbacks[-1]))  # it prints times
    print(trainer.train().training_loss.hex())
