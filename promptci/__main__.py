from promptci.cli.main import start

start()
