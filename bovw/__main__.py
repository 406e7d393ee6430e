from bovw.app.cli import main

main()
