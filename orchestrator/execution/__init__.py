"""Running trials. The `driver` is the user's process; `scheduling` decides, on any executor.

May import: tracking, analysis, study and all below them. Only `ray` imports Ray.
"""
