"""From a recording to finished curves: smoothing that looks ahead, resampling and export."""
