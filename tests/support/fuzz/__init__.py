"""Random calls of every operator. tests/robustness/test_random_calls.py says how to run a long campaign."""
