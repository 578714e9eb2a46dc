"""The `MetaTrader5` package's constants, as of version 5.0.6231."""

from types import SimpleNamespace

from metagate.core.timeframes import HOUR, MINUTE, Timeframe

PACKAGE_VERSION = "5.0.6231"

# Numbered as in C: from 0, or on from the last `=`.
_ENUMERATIONS = {
    "ACCOUNT_MARGIN_MODE": "RETAIL_NETTING EXCHANGE RETAIL_HEDGING",
    "ACCOUNT_STOPOUT_MODE": "PERCENT MONEY",
    "ACCOUNT_TRADE_MODE": "DEMO CONTEST REAL",
    "BOOK_TYPE": "SELL=1 BUY SELL_MARKET BUY_MARKET",
    "COPY_TICKS": "ALL=-1 INFO=1 TRADE",
    "DAY_OF_WEEK": "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY",
    "DEAL": "DIVIDEND=15 DIVIDEND_FRANKED TAX",
    "DEAL_ENTRY": "IN OUT INOUT OUT_BY",
    "DEAL_REASON": "CLIENT MOBILE WEB EXPERT SL TP SO ROLLOVER VMARGIN SPLIT",
    "DEAL_TYPE": """BUY SELL BALANCE CREDIT CHARGE CORRECTION BONUS COMMISSION COMMISSION_DAILY
        COMMISSION_MONTHLY COMMISSION_AGENT_DAILY COMMISSION_AGENT_MONTHLY INTEREST BUY_CANCELED
        SELL_CANCELED""",
    "ORDER_FILLING": "FOK IOC RETURN BOC",
    "ORDER_REASON": "CLIENT MOBILE WEB EXPERT SL TP SO",
    "ORDER_STATE": """STARTED PLACED CANCELED PARTIAL FILLED REJECTED EXPIRED REQUEST_ADD
        REQUEST_MODIFY REQUEST_CANCEL""",
    "ORDER_TIME": "GTC DAY SPECIFIED SPECIFIED_DAY",
    "ORDER_TYPE": """BUY SELL BUY_LIMIT SELL_LIMIT BUY_STOP SELL_STOP BUY_STOP_LIMIT
        SELL_STOP_LIMIT CLOSE_BY""",
    "POSITION_REASON": "CLIENT MOBILE WEB EXPERT",
    "POSITION_TYPE": "BUY SELL",
    "RES_S": "OK=1",
    "RES_E": """AUTO_TRADING_DISABLED=-8 UNSUPPORTED AUTH_FAILED INVALID_VERSION NOT_FOUND
        NO_MEMORY INVALID_PARAMS FAIL INTERNAL_FAIL=-10000""",
    "RES_E_INTERNAL_FAIL": "TIMEOUT=-10005 CONNECT INIT RECEIVE SEND",
    "SYMBOL_CALC_MODE": """FOREX FUTURES CFD CFDINDEX CFDLEVERAGE FOREX_NO_LEVERAGE EXCH_STOCKS=32
        EXCH_FUTURES EXCH_OPTIONS EXCH_OPTIONS_MARGIN=36 EXCH_BONDS EXCH_STOCKS_MOEX
        EXCH_BONDS_MOEX SERV_COLLATERAL=64""",
    "SYMBOL_CHART_MODE": "BID LAST",
    "SYMBOL_OPTION_MODE": "EUROPEAN AMERICAN",
    "SYMBOL_OPTION_RIGHT": "CALL PUT",
    "SYMBOL_ORDERS": "GTC DAILY DAILY_NO_STOPS",
    "SYMBOL_SWAP_MODE": """DISABLED POINTS CURRENCY_SYMBOL CURRENCY_MARGIN CURRENCY_DEPOSIT
        INTEREST_CURRENT INTEREST_OPEN REOPEN_CURRENT REOPEN_BID""",
    "SYMBOL_TRADE_EXECUTION": "REQUEST INSTANT MARKET EXCHANGE",
    "SYMBOL_TRADE_MODE": "DISABLED LONGONLY SHORTONLY CLOSEONLY FULL",
    "TICK_FLAG": "BID=2 ASK=4 LAST=8 VOLUME=16 BUY=32 SELL=64",
    "TRADE_ACTION": "DEAL=1 PENDING=5 SLTP MODIFY REMOVE CLOSE_BY=10",
    "TRADE_RETCODE": """REQUOTE=10004 REJECT=10006 CANCEL PLACED DONE DONE_PARTIAL ERROR TIMEOUT
        INVALID INVALID_VOLUME INVALID_PRICE INVALID_STOPS TRADE_DISABLED MARKET_CLOSED NO_MONEY
        PRICE_CHANGED PRICE_OFF INVALID_EXPIRATION ORDER_CHANGED TOO_MANY_REQUESTS NO_CHANGES
        SERVER_DISABLES_AT CLIENT_DISABLES_AT LOCKED FROZEN INVALID_FILL CONNECTION ONLY_REAL
        LIMIT_ORDERS LIMIT_VOLUME INVALID_ORDER POSITION_CLOSED INVALID_CLOSE_VOLUME=10038
        CLOSE_ORDER_EXIST LIMIT_POSITIONS REJECT_CANCEL LONG_ONLY SHORT_ONLY CLOSE_ONLY
        FIFO_CLOSE""",
}
HEDGE_PROHIBITED = 10046  # servers send it, but the package has no name for it


def _timeframe_code(timeframe: Timeframe) -> int:
    if timeframe.seconds < HOUR:
        return timeframe.seconds // MINUTE
    return {"W1": 0x8001, "MN1": 0xC001}.get(timeframe, 0x4000 + timeframe.seconds // HOUR)


def _number() -> dict[str, int]:
    constants = {}
    for family, members in _ENUMERATIONS.items():
        value = -1
        for member in members.split():
            name, _, given = member.partition("=")
            constants[f"{family}_{name}"] = value = int(given or value + 1)
    return constants


TIMEFRAMES = {_timeframe_code(timeframe): timeframe for timeframe in Timeframe}
CONSTANTS = _number() | {f"TIMEFRAME_{name}": code for code, name in TIMEFRAMES.items()}
mt5 = SimpleNamespace(**CONSTANTS)

RETCODE_TEXTS = {
    code: name.removeprefix("TRADE_RETCODE_").replace("_", " ").capitalize()
    for name, code in CONSTANTS.items()
    if name.startswith("TRADE_RETCODE_")
} | {0: "Done", 10009: "Request executed", 10027: "AutoTrading disabled by client"}

# `initialize` gives -10003 for several causes, and only the text tells them apart.
PIPE_NOT_ANSWERING = (-10003, "IPC initialize failed, Pipe server didn't answer in 60 sec")
PROCESS_NOT_CREATED = (-10003, "IPC initialize failed, Process create failed 'terminal64.exe'")

ERROR_TEXTS = {
    1: "Success",
    -1: "Terminal: Call failed",
    -2: "Terminal: Invalid params",
    -4: "Terminal: Not found",
    -5: "Terminal: Incompatible versions",
    -6: "Terminal: Authorization failed",
    -8: "Terminal: Autotrading disabled",
    -10001: "IPC send failed",
    -10002: "IPC recv failed",
    -10003: "IPC initialize failed, MetaTrader 5 x64 not found",
    -10004: "No IPC connection",
    -10005: "IPC timeout",
}
