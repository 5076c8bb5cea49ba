"""Templates and figures. Every number comes from results.json."""
