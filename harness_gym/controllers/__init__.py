"""Controllers learn the harness around a frozen model."""

from harness_gym.controllers.files import load_controller

__all__ = ["load_controller"]
