"""tf.Transform. Only `step.py` can be imported without TensorFlow."""
