"""What every analysis stands on. Import from its modules, so that only what is used gets loaded."""
