"""What differs between kinds of experiment: the examples, the objectives and the evaluation."""
