"""From staged work to a dataset that is whole: fingerprint, resume, audit and publish."""
