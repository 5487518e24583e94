"""Goals, rules, steps and results. This package contains no statistical theory."""
