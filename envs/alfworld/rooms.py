"""What the rooms of generated games hold. The kinds are ALFWorld's; the tables are our own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Room:
    """`furniture` gives the fewest and the most of each receptacle, and the objects that fit it."""

    furniture: dict[str, tuple[int, int, str]]
    has_lamp: bool = False


_FOOD = "Apple Bread Egg Lettuce Potato Tomato"
_DISHES = "Bowl Cup Mug Pan Plate Pot"
_CUTLERY = "ButterKnife Fork Knife Ladle Spatula Spoon"
_SHAKERS = "PepperShaker SaltShaker"
_SMALL = "CD CellPhone CreditCard KeyChain Pen Pencil Watch"
_ORNAMENTS = "AlarmClock Bowl Mug Statue Vase"
_READING = "Book Laptop Newspaper"
_TOILETRIES = "Candle Cloth SoapBar SoapBottle SprayBottle TissueBox ToiletPaper"

KITCHEN = Room(
    {
        "Cabinet": (3, 9, f"{_DISHES} {_SHAKERS} DishSponge WineBottle"),
        "CoffeeMachine": (1, 1, "Mug"),
        "CounterTop": (1, 3, f"{_FOOD} {_DISHES} {_CUTLERY} {_SHAKERS} DishSponge WineBottle"),
        "DiningTable": (0, 1, f"{_FOOD} {_DISHES} {_CUTLERY} {_SHAKERS} WineBottle"),
        "Drawer": (2, 6, f"{_CUTLERY} {_SHAKERS} DishSponge"),
        "Fridge": (1, 1, f"{_FOOD} {_DISHES} WineBottle"),
        "GarbageCan": (1, 1, f"{_FOOD} DishSponge WineBottle"),
        "Microwave": (1, 1, "Apple Bread Egg Potato Tomato Bowl Cup Mug Plate"),
        "SinkBasin": (1, 1, f"Apple Egg Lettuce Potato Tomato {_DISHES} {_CUTLERY} DishSponge"),
        "StoveBurner": (2, 4, "Pan Pot"),
    }
)
BATHROOM = Room(
    {
        "BathtubBasin": (0, 1, "Cloth SoapBar DishSponge"),
        "Cabinet": (2, 5, f"{_TOILETRIES} DishSponge"),
        "CounterTop": (1, 1, f"{_TOILETRIES} DishSponge"),
        "Drawer": (0, 4, _TOILETRIES),
        "GarbageCan": (1, 1, "Cloth SoapBar SoapBottle SprayBottle TissueBox ToiletPaper"),
        "SinkBasin": (1, 2, "Cloth SoapBar DishSponge"),
        "Toilet": (1, 1, _TOILETRIES),
        "TowelHolder": (1, 2, "Towel"),
    }
)
BEDROOM = Room(
    {
        "Bed": (1, 1, f"{_READING} CellPhone Pillow"),
        "Desk": (1, 2, f"{_SMALL} {_ORNAMENTS} {_READING}"),
        "Drawer": (2, 6, f"{_SMALL} Book"),
        "GarbageCan": (1, 1, "CD Newspaper Pen Pencil"),
        "Safe": (0, 1, "CD CellPhone CreditCard KeyChain Watch Statue Vase"),
        "Shelf": (0, 5, f"{_SMALL} {_ORNAMENTS} Book"),
        "SideTable": (1, 2, f"{_SMALL} {_ORNAMENTS} Book"),
    },
    has_lamp=True,
)
LIVING_ROOM = Room(
    {
        "ArmChair": (1, 2, f"{_READING} CreditCard KeyChain Pillow RemoteControl"),
        "Cabinet": (0, 4, "Book Newspaper Bowl Vase TissueBox"),
        "CoffeeTable": (1, 1, f"{_SMALL} {_ORNAMENTS} {_READING} RemoteControl TissueBox"),
        "Drawer": (1, 5, f"{_SMALL} RemoteControl TissueBox"),
        "GarbageCan": (1, 1, "Newspaper Pen Pencil TissueBox"),
        "SideTable": (1, 3, f"{_SMALL} {_ORNAMENTS} RemoteControl"),
        "Sofa": (1, 1, f"{_READING} CellPhone CreditCard KeyChain Pillow RemoteControl"),
    },
    has_lamp=True,
)
ROOMS = (KITCHEN, BATHROOM, BEDROOM, LIVING_ROOM)

OPENABLE = ("Cabinet", "Drawer", "Fridge", "Microwave", "Safe")
APPLIANCES = {"clean": "SinkBasin", "heat": "Microwave", "cool": "Fridge"}
LAMP, LAMP_STANDS = "DeskLamp", ("Desk", "SideTable")
PROPERTIES = {
    "cleanable": f"Apple Egg Lettuce Potato Tomato {_DISHES} {_CUTLERY} Cloth SoapBar DishSponge",
    "heatable": "Apple Bread Egg Potato Tomato Cup Mug Plate",
    "coolable": f"{_FOOD} {_DISHES} WineBottle",
    "sliceable": _FOOD,
    "isReceptacleObject": _DISHES,
}
