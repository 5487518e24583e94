"""Running a job under a timeout, in a child process or a thread. It knows no command."""
