"""The contents of result.json, and the opening of results that any release saved."""
