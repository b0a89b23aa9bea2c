"""Training the recurrent seq2seq through `Trainer`."""
