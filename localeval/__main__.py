from localeval.cli.main import main

main()
