using System.Data;
using Dapper;
using Depot.Shipments;

namespace Depot.Data;

public sealed class ShipmentStore(IDbConnection db)
{
    public Task<Shipment> Get(long id) =>
        db.QuerySingleAsync<Shipment>("SELECT id, stage FROM shipments WHERE id = @id", new { id });

    public Task Save(Shipment shipment) =>
        db.ExecuteAsync(
            "UPDATE shipments SET stage = @stage WHERE id = @id",
            new { id = shipment.Id, stage = (int)shipment.Stage });
}
