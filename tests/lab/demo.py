"""Chooses between the real k3s and the stand-in for `make demo`, and sets inventories/local up for it."""


def prepare_demo(): ...
