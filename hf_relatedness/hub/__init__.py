"""The Hugging Face Hub: cards, uploads and downloads, for anything that is stored."""
