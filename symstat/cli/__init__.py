"""The command line: a thin layer over the requests of the API. It never imports SymPy."""

# Commands that are not one request about one model, each as `command` in its module.
OTHER_COMMANDS = {
    "list": "list_command",
    "verify": "verify",
    "notes": "notes",
    "handbook": "handbook",
}
