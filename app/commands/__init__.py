"""The subcommands of `dab`. Each module has a `main(arguments)`, and is imported only when run."""
