"""From a user's table to normalised model inputs."""
