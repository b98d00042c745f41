"""Runs GGUF models here, with llama.cpp."""
