"""A Hugging Face language model, built from its configuration, generating text."""

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=8000, hidden_size=1024, intermediate_size=2816, num_hidden_layers=6, num_attention_heads=8
)
model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").to("cuda", torch.bfloat16).eval()
prompts = torch.randint(3, 8000, (16, 512)).cuda()
tokens = model.generate(
    prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=40, do_sample=False, pad_token_id=0
)
print(tokens[:, 512:].tolist())
