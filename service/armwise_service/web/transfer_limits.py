"""What `/v1/import`, `/v1/export` and the commands that call them agree on."""

FILE_TYPE = "application/octet-stream"
MAX_UPLOAD_BYTES = 2**30
# For the command that the service runs.
MAX_SECONDS = 3600
