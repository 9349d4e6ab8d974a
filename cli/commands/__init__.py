"""One module for each command. Each defines a typer `app`."""
