import signal

# A shell's background job inherits "ignore Ctrl-C", and would pass it on to what is tested.
signal.signal(signal.SIGINT, signal.default_int_handler)
