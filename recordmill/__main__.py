from recordmill.cli.main import main

main()
