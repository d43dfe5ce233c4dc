import pytest
from apache_beam.options.pipeline_options import PipelineOptions

import recordmill


@pytest.mark.parametrize(
    ("beam_options", "message"),
    [
        (["--runer=FlinkRunner"], 'the option --runer. Did you mean "--runner"'),
        (["runner=FlinkRunner"], "is not a flag"),
        ("--runner=FlinkRunner", "Give a list of flags"),
        ({"runner": "FlinkRunner"}, "Give a list of flags"),
        (["--runner", "Flonk"], "is not a Beam runner"),
        (PipelineOptions([], runner="Flonk"), "is not a Beam runner"),
    ],
)
def test_a_slip_in_beams_options_does_not_run_the_job_here(beam_options, message, write, tmp_path):
    with pytest.raises(recordmill.UsageError, match=message):
        recordmill.convert(write("n\n1\n"), tmp_path / "out", beam_options=beam_options)
    assert not (tmp_path / "out").exists()
