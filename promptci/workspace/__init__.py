"""Running the user's code for one side (base or head) of a comparison: checkouts, worker processes and imports."""
