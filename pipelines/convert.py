"""`python -m recordmill.pipelines.convert`: the job with flags only, for Airflow and templates."""

from recordmill.cli.commands import convert
from recordmill.cli.process import run_command

if __name__ == "__main__":
    run_command(convert, "python -m recordmill.pipelines.convert")
