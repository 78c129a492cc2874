from tests.gateway.settings.home import home

__all__ = ["home"]
