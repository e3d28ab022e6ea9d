"""Makes the bucket that MLflow and DVC share, in the storage that AWS_ENDPOINT_URL names."""

import os

import boto3
from botocore.config import Config

if __name__ == "__main__":
    storage = boto3.client(
        "s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"], config=Config(retries={"max_attempts": 8})
    )
    if "fogline" not in [bucket["Name"] for bucket in storage.list_buckets()["Buckets"]]:
        storage.create_bucket(Bucket="fogline")
