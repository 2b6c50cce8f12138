from support import vecbench


def test_version():
    assert vecbench("--version").stdout.startswith("vecbench 0.")


def test_a_misspelt_command_gets_the_nearest_name():
    assert "did you mean 'version'" in vecbench("versoin", status=2).stderr
