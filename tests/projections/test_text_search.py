import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.projections.text_search import best_matches

TEXTS = {
    "chinese": "我们的缓存过期时间是一小时，会话存放在Redis里。",  # noqa: RUF001
    "another question": "我们是否应该使用消息队列",
    "japanese": "キャッシュの有効期限は一時間です。",
    "thai": "แคชจะหมดอายุภายในหนึ่งชั่วโมง",
    "other thai": "ฐานข้อมูลสำรองทุกวันตอนกลางคืน",
    "korean": "캐시는 한 시간 뒤에 만료됩니다",
    "hindi": "कैश एक घंटे में समाप्त होता है",
    "german": "Die Größe der Straße",
    "english": "\u26a0\ufe0fCaches expire after an hour.",
}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("我们是否应该使用更短的缓存过期时间?", ["chinese"]),
        ("redis", ["chinese"]),
        ("列", ["another question"]),
        ("キャッシュの期限を延ばすべきですか", ["japanese"]),
        ("ｷｬｯｼｭ", ["japanese"]),
        ("แคชหมดอายุเมื่อไร", ["thai"]),
        ("캐시가 언제 만료되나요", ["korean"]),
        ("कैश समाप्त", ["hindi"]),
        ("कोश", []),
        ("Größe Straße", ["german"]),
        ("When does the cache expire?", ["english"]),
        ("数据库备份", []),
    ],
)
def test_every_script_is_searched(query, found):
    (rows,) = best_matches(TEXTS.values(), [query], 4, least_words=2)
    assert [list(TEXTS)[row] for row in rows] == found


@given(st.text() | st.text('"*^():-+ ORNEAD缓ั\0'))
def test_no_query_is_syntax(noise):
    query = f"zebra {noise}"
    (rows,) = best_matches(["", query], [query], 2)
    assert rows == [1]


@pytest.mark.parametrize(
    "query", ["zebra NOT yak", "zebra AND gnu", '"yak zebra"', "gnu: zebra", "^yak", "zebra -yak"]
)
def test_an_operator_is_only_a_word(query):
    assert best_matches(["zebra yak", "okapi"], [query], 2) == [[0]]
