"""Trains and exports the four models. Run `python -m training --help` from `models/`."""
