"""Learning curves: how good a model gets for so many labels, by the strategy that picks them."""
