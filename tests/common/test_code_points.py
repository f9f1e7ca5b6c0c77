from common.code_points import CodePointTable, encode_code_points


def test_encode_code_points_keeps_surrogates_and_byte_order_marks():
    text = "\ufeffa\ud800😀\U0010ffff"
    assert encode_code_points(text).tolist() == list(map(ord, text))
    assert not len(encode_code_points(""))


def test_code_point_table_evaluates_each_character_once():
    characters = []

    def record_and_classify(character):
        characters.append(character)
        return character.isalpha()

    table = CodePointTable(record_and_classify)
    assert table.get_values(encode_code_points("a!a")) == bytes([1, 0, 1])
    assert table.get_values(encode_code_points("!म\U0010ffff")) == bytes([0, 1, 0])
    assert sorted(characters) == ["!", "a", "म", "\U0010ffff"]
