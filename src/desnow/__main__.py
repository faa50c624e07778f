from desnow.cli import main

main()
