"""What every part needs: errors, logs, deadlines, threads, and the functions' requests and replies."""
