"""Playing the games that the policy learns from."""
