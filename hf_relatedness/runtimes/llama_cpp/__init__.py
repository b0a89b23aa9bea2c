"""Steering on llama.cpp, through llama-cpp-python."""
