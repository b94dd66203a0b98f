"""Things that a person who waits would like to know, such as which judge was chosen or that a server is starting."""

import logging

notices = logging.getLogger("localeval")
