"""What users set: settings, rules, watches and patterns."""
