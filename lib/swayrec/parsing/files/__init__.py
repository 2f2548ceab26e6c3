"""What the driver can tell about files on its own disk, with no Spark."""
