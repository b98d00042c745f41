namespace Depot.Shipments;

public sealed class Shipment
{
    public long Id { get; init; }
    public Stage Stage { get; private set; }

    public void Pack() => Move(Stage.Created, Stage.Packed);

    public void Hold() => Move(Stage.Packed, Stage.OnHold);

    public void Release() => Move(Stage.OnHold, Stage.Packed);

    public void Dispatch() => Move(Stage.Packed, Stage.Dispatched);

    public void Deliver() => Move(Stage.Dispatched, Stage.Delivered);

    private void Move(Stage from, Stage to)
    {
        if (Stage != from)
            throw new InvalidOperationException($"Shipment {Id} is {Stage}, not {from}.");
        Stage = to;
    }
}
