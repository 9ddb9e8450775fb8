"""Train and measure how a language model uses retrieved evidence."""
