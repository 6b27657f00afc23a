"""What `/v1/archive/import`, `/v1/archive/export` and the commands that call them agree on."""

FILE_TYPE = "application/octet-stream"
MAX_UPLOAD_BYTES = 2**30
# For the command that the service runs.
MAX_SECONDS = 3600
