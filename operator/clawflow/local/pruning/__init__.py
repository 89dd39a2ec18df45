"""What `clawflow prune` needs: a remote as the user reaches it, the Runs that are unfinished, and a verdict."""
