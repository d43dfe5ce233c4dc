"""`python -m recordmill.pipelines.convert`: the job with flags only, for Airflow and templates."""

from recordmill.pipelines.commands import convert
from recordmill.pipelines.process import run_command

if __name__ == "__main__":
    run_command(convert, "python -m recordmill.pipelines.convert")
