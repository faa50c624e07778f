from desnow.cli import start

start()
