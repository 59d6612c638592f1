"""One side's code: checkouts, worker processes and imports, which targets and checks share."""
