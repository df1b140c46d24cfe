"""Gives columns their types: `forms` of writing a value, `leaves` that choose one, `nodes` that nest them."""
