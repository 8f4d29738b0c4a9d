"""From the variables of every dialect to one typed, validated value per node."""
