"""Who hears whom, and how well."""
